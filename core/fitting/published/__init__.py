"""The published methods: `svr`, `rsvr` and `arrbfn`."""
