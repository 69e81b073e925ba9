"""Scores files with one ONNX file, with no settings and no store: `fdesl score` and `score_files`."""
