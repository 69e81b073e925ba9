"""From labelled history to an answer, or to a project: `fdesl rehearse` and `fdesl init`."""
