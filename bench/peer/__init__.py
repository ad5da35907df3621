"""The peer that hasten is timed against on a GPU: the fastest paths of PyTorch."""
