# Ablation of the components of setnet-plus. Use the output directory of the `plus` preset.
method: setnet-plus
seed: [1, 2, 3]
grids:
  - { dataset: geo, labeled: [30, 60, 150], set: { lexicon: false } }
  - { dataset: jobs, labeled: [50, 100], set: { lexicon: false } }
  - { dataset: geo, labeled: [30, 60, 150], set: { recombine: false } }
  - { dataset: jobs, labeled: [50, 100], set: { recombine: false } }
  - { dataset: geo, labeled: [30, 60, 150], set: { rerank: false } }
  - { dataset: jobs, labeled: [50, 100], set: { rerank: false } }
  - { dataset: geo, labeled: [30, 60, 150], set: { rounds: 0 } }
  - { dataset: jobs, labeled: [50, 100], set: { rounds: 0 } }
  - { dataset: geo, labeled: [30, 60, 150], set: { smoothing: 0 } }
  - { dataset: jobs, labeled: [50, 100], set: { smoothing: 0 } }
  - { dataset: geo, labeled: [30, 60, 150], set: { schema: false } }
  - { dataset: jobs, labeled: [50, 100], set: { schema: false } }
  - { dataset: geo, labeled: [30, 60, 150], set: { unlabeled: 0 } }
  - { dataset: jobs, labeled: [50, 100], set: { unlabeled: 0 } }
  - { dataset: geo, labeled: [300, 450], set: { members: 1 } }
  - { dataset: jobs, labeled: 400, set: { members: 1 } }
