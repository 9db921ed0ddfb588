"""Tags, words, characters, files and the model format: what every other package uses."""
