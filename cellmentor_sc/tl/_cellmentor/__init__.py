"""CellMentor."""

from .audit import audit_labels
from .clusters import label_clusters
from .embedding import project_embedding
from .extend import extend_model
from .fit import cellmentor
from .harmonize import harmonize_labels, label_from_markers
from .project import project

__all__ = [
    "audit_labels",
    "cellmentor",
    "extend_model",
    "harmonize_labels",
    "label_clusters",
    "label_from_markers",
    "project",
    "project_embedding",
]
