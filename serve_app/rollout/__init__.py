"""Two versions of a model under one name: the evidence, the judge and its decision."""
