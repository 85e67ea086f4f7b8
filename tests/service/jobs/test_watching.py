import asyncio


def test_any_number_of_watchers_share_each_query(connect, sqlite_url, monkeypatch):
    caller = connect(sqlite_url)
    jobs, watchers, queries = [caller.submit(), caller.submit()], caller.jobs.watchers, []
    fetch = watchers._fetch
    monkeypatch.setattr(watchers, "_fetch", lambda ids: queries.append(set(ids)) or fetch(ids))

    async def follow(job):
        with watchers.watch(job) as watch:
            assert await watch.change(240)
            return watch.job.status

    async def cancel_under_watch():
        following = asyncio.gather(*map(follow, jobs * 250))
        while len(queries) < 2:
            await asyncio.sleep(0.01)
        for job in jobs:
            caller.jobs.cancel(job.id)
        return await following

    assert asyncio.run(cancel_under_watch()) == ["cancelled"] * 500
    assert queries[:2] == [{job.id for job in jobs}] * 2
    assert len(queries) < 10
