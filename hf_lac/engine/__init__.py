"""The int8 CPU implementation of the torch model. It reads the same model directory, and never imports torch."""
