"""Transitions, and how files become them: `containers` open files, `layouts` say what their arrays mean, and
`episodes` which row follows which."""
