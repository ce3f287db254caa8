"""The `irlens.*` commands behind runs, comparisons and the editor's views."""
