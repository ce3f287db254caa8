"""Go to definition, references, rename and completion for IR."""
