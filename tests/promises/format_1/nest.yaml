spatial: {rows: {K: 8}, cols: {C: 4}}
temporal: [{C: 4}, {OX: 8}, {OY: 8}]
