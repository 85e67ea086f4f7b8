"""From a tuned prior to the weights of its networks."""
