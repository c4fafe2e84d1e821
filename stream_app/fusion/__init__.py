"""D-step: a decision profile in, one set of memberships out."""
