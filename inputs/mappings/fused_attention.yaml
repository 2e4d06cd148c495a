# For the bundled bert: each block's attention runs head by head, a few query rows at a time.
# A head's keys and values stay on a core, and the scores never leave the chip.
stacks:
  - [block0.attention.*]
  - [block1.attention.*]
  - [block2.attention.*]
  - [block3.attention.*]
  - [block4.attention.*]
  - [block5.attention.*]
  - [block6.attention.*]
  - [block7.attention.*]
  - [block8.attention.*]
  - [block9.attention.*]
  - [block10.attention.*]
  - [block11.attention.*]
layers:
  - {match: "*.attention.*", split: none, tile: {G: 1, OX: 16}, stationary: weights}
