"""CellMentor."""

from .audit import audit_labels
from .clusters import label_clusters
from .embedding import project_embedding
from .extend import extend_model
from .fit import cellmentor
from .project import project

__all__ = ["audit_labels", "cellmentor", "extend_model", "label_clusters", "project", "project_embedding"]
