"""Reading a cBioPortal study."""
