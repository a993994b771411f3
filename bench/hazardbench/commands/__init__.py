"""One module a command. Each imports the numerical stack inside its function, so `--help` is quick."""
