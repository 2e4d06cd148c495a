"""Skew heaps whose nodes lie in one array, so that many heaps share it and none needs a size.

A heap is the index of its root, or NONE. The least key comes first, and the least index among equals.
"""

from stream_sim.support.jit import INDEX, NONE, NUMBER, Array, helper, record

NODE = record(key=NUMBER, left=INDEX, right=INDEX)


@helper
def push(nodes: Array, heap: int, index: int, key: int) -> int:
    node = nodes[index]
    node.key, node.left, node.right = key, NONE, NONE
    return _merge(nodes, heap, index)


@helper
def pop(nodes: Array, heap: int) -> int:
    """The heap without its root."""
    return _merge(nodes, nodes[heap].left, nodes[heap].right)


@helper
def precedes(nodes: Array, a: int, b: int) -> bool:
    return nodes[a].key < nodes[b].key or (nodes[a].key == nodes[b].key and a < b)


@helper
def _merge(nodes: Array, a: int, b: int) -> int:
    if a == NONE or b == NONE:
        return max(a, b)
    if precedes(nodes, b, a):
        a, b = b, a
    root = a
    while True:  # b goes under a, whose children change sides to keep the paths short
        node = nodes[a]
        a, node.right = node.right, node.left
        if a == NONE:
            node.left = b
            return root
        if precedes(nodes, b, a):
            a, b = b, a
        node.left = a
