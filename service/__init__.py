"""The HTTP service, its worker, the command line and the client."""
