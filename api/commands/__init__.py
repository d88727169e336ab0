"""One module for each command. They import the engines only when run, so that `--help` is instant."""
