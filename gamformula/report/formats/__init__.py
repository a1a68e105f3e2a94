"""One renderer per format. Each has `render(title, tables, notes)`, and escapes all the text that it is given."""
