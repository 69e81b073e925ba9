"""The learners that give pseudo-labels to the unlabelled stages."""
