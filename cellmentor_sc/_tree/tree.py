"""The tree, as the steps that made it. Its nodes are always worked out from those steps."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_uppercase
from typing import TypeAlias

import numpy as np

from .._messages import quoted
from .divider import Divider

ROOT = "root"


@dataclass(frozen=True, eq=False)
class Split:
    """The step that divides a leaf. `higher_on_first` has a mark for each of the `important` features."""

    node: str
    names: tuple[str, str]
    divider: Divider
    sizes: tuple[int, int]
    spread: float
    important: np.ndarray
    higher_on_first: np.ndarray


@dataclass(frozen=True)
class Prune:
    """The step that makes a node a leaf again."""

    node: str


@dataclass(frozen=True)
class Rename:
    """The step that gives a node another name."""

    node: str
    name: str


Step: TypeAlias = Split | Prune | Rename


@dataclass(eq=False)
class Node:
    """A group of rows. Its `id` outlasts renaming, and `color` is its place in the palette."""

    id: int
    name: str
    color: int = 0
    parent: Node | None = field(default=None, repr=False)
    split: Split | None = field(default=None, repr=False)
    children: tuple[Node, ...] = ()

    def walk(self) -> Iterator[Node]:
        """Yield this node and all below it, parents first and first sides first."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))

    def leaves(self) -> list[Node]:
        """Return the leaves below this node, or the node itself, from left to right."""
        return [node for node in self.walk() if node.split is None]

    def lineage(self) -> Iterator[Node]:
        """Yield this node, its parent, and so on up to the root."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent

    def free_color(self) -> int:
        """Return the first place in the palette that no leaf below this node has."""
        used = {leaf.color for leaf in self.leaves()}
        return next(color for color in itertools.count() if color not in used)

    @property
    def depth(self) -> int:
        """The number of splits above this node."""
        return sum(1 for _ in self.lineage()) - 1


@dataclass(frozen=True)
class Tree:
    """A history, of which the first `position` steps are in force and the others can be redone."""

    steps: tuple[Step, ...] = ()
    position: int = 0

    @property
    def done(self) -> tuple[Step, ...]:
        return self.steps[: self.position]

    @cached_property
    def nodes(self) -> dict[str, Node]:
        nodes, colors = {ROOT: Node(0, ROOT)}, {0}
        for number, step in enumerate(self.done):
            _take(step, number, nodes, colors)
        return nodes

    @cached_property
    def root(self) -> Node:
        """The node that holds every row."""
        return next(node for node in self.nodes.values() if node.parent is None)

    def node(self, name: str) -> Node:
        return _find(self.nodes, name)

    def first_shares(self) -> np.ndarray:
        """Return the share of each leaf, from left to right, in the rows that the splits were made on."""
        shares = {self.root.id: 1.0}
        for node in self.root.walk():
            if node.split is not None:
                parts = shares[node.id] * np.array(node.split.sizes) / sum(node.split.sizes)
                shares |= zip((child.id for child in node.children), parts, strict=True)
        return np.array([shares[leaf.id] for leaf in self.root.leaves()])

    def leaf(self, name: str) -> Node:
        """Find a node that can be split."""
        node = self.node(name)
        if node.split is not None:
            raise ValueError(
                f"{name!r} is already split, into {quoted(child.name for child in node.children)}. "
                f"Split one of its leaves, or prune it first with `cms.tl.prune_node(adata, {name!r})`."
            )
        return node

    def after(self, step: Step) -> Tree:
        """Return the tree with one more step, which ends what could be redone."""
        self._check(step)
        return Tree((*self.done, step), self.position + 1)

    def undone(self) -> Tree:
        if self.position == 0:
            raise ValueError("There is nothing to undo: the tree is as it was started.")
        return Tree(self.steps, self.position - 1)

    def redone(self) -> Tree:
        """Return the tree with the last undone step in force again."""
        if self.position == len(self.steps):
            raise ValueError("There is nothing to redo: no step was undone since the last change.")
        return Tree(self.steps, self.position + 1)

    def free_names(self) -> tuple[str, str]:
        """Return the first two unused names of 'A' to 'Z', then 'AA', 'AB' and so on."""
        words = (itertools.product(ascii_uppercase, repeat=length) for length in itertools.count(1))
        free = (name for name in map("".join, itertools.chain.from_iterable(words)) if name not in self.nodes)
        return next(free), next(free)

    def _check(self, step: Step) -> None:
        node = self.node(step.node)
        match step:
            case Split():
                self.leaf(step.node)
                self._check_new(*step.names)
            case Rename():
                self._check_new(step.name)
            case Prune() if node.split is None:
                advice = f" To merge it with its sibling, prune {node.parent.name!r}." if node.parent else ""
                raise ValueError(f"{node.name!r} is a leaf, so there is nothing below it to prune.{advice}")

    def _check_new(self, *names: str) -> None:
        taken = set(self.nodes)
        for name in names:
            if not isinstance(name, str):
                raise TypeError(f"A node's name must be text, not {name!r}. Put it in quotes.")
            if not name.strip() or "\0" in name:
                raise ValueError(f"{name!r} cannot name a node. Choose a name that can be read.")
            if name in taken:
                raise ValueError(f"The name {name!r} would stand for two nodes. Choose another.")
            taken.add(name)


def _find(nodes: dict[str, Node], name: str) -> Node:
    if not isinstance(name, str) or name not in nodes:
        raise KeyError(f"The tree has no node {name!r}. Its nodes: {quoted(nodes, 12)}.")
    return nodes[name]


def _take(step: Step, number: int, nodes: dict[str, Node], colors: set[int]) -> None:
    """Change the nodes by one step, and with them the set of the leaves' colours."""
    node = _find(nodes, step.node)
    match step:
        case Split():
            # The larger side keeps the colour, so that a cluster is recognised after a few rows have left it.
            fresh = min(set(range(len(colors) + 1)) - colors)
            pair = (node.color, fresh) if step.sizes[0] >= step.sizes[1] else (fresh, node.color)
            node.split = step
            node.children = tuple(Node(2 * number + 1 + side, step.names[side], pair[side], node) for side in (0, 1))
            nodes |= {child.name: child for child in node.children}
            colors.add(fresh)
        case Prune():
            colors -= {leaf.color for leaf in node.leaves()} - {node.color}
            for gone in list(node.walk())[1:]:
                del nodes[gone.name]
            node.split, node.children = None, ()
        case Rename():
            nodes[step.name] = nodes.pop(node.name)
            node.name = step.name
