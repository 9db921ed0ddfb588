"""The torch model and its Transformers classes. It does not import the engine."""
