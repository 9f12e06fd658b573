"""A language model as proposer and as judge, and the client that calls it."""
