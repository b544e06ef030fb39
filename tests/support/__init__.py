"""The harness of the end-to-end tests: real processes, scripted peers and a raw client."""
