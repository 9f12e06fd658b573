"""The rule language: parsing an expression, evaluating it on windows, and putting it in words."""
