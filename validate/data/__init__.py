"""From a file or a frame to `Data`."""
