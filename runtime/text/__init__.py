"""Text as a model's input: prompts and their tokenizer."""
