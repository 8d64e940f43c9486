"""Gene programs: what varies among the cells of a type. `docs/programs.md` has the method."""
