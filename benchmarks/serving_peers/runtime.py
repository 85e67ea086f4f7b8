"""MLServer's scikit-learn runtime, with the model fitted in place of unpickled."""

from mlserver_sklearn import SKLearnModel

from benchmarks.serving_peers.model import fit_svr


class Runtime(SKLearnModel):
    async def load(self) -> bool:
        self._model = fit_svr()
        return True
