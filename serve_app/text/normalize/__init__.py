"""How written words are said. `serve_app.text.reader` is the way in."""
