"""Input formats. Each has a module with `process_file(source, output, task, options)`."""
