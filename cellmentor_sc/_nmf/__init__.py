"""The published supervised factorisation, on arrays."""
