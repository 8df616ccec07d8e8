/** Test accuracies in percent, from the tables of the SETNet paper. */

interface PaperTable {
  number: number;
  /** The last size is the whole training set, for which some methods have no result. */
  labeled: number[];
  methods: Record<string, number[]>;
}

export const PAPER_TABLES: Record<string, PaperTable> = {
  geo: {
    number: 3,
    labeled: [30, 60, 150, 300, 450, 600],
    methods: {
      supervised: [18.2, 43.7, 60.0, 75.7, 80.7, 84.6],
      "self-train": [19.1, 43.8, 59.6, 74.9, 80.4],
      "auto-encoder": [19.6, 45.1, 60.7, 76.1, 81.7],
      cvt: [18.6, 42.4, 60.7, 75.9, 80.4],
      setnet: [26.0, 49.1, 71.1, 82.1, 83.3, 85.4],
      "setnet-tg": [20.8, 46.1, 61.4, 77.9, 82.1, 85.4],
      "setnet-ell": [26.2, 47.7, 69.9, 79.3, 81.1, 84.6],
    },
  },
  jobs: {
    number: 4,
    labeled: [50, 100, 250, 400, 500],
    methods: {
      supervised: [51.4, 64.3, 77.1, 82.1, 88.6],
      "self-train": [51.4, 59.9, 77.9, 82.1],
      "auto-encoder": [55.0, 65.7, 78.6, 81.4],
      cvt: [52.5, 65.6, 77.7, 80.3],
      setnet: [70.7, 72.1, 80.8, 87.9, 89.3],
      "setnet-tg": [58.6, 67.9, 79.3, 83.6, 88.2],
      "setnet-ell": [66.4, 70.0, 80.8, 85.7, 89.3],
    },
  },
  atis: {
    number: 2,
    labeled: [500, 1000, 2000, 3000, 4434],
    methods: {
      supervised: [58.2, 74.8, 79.5, 84.2, 86.2],
      "self-train": [57.1, 75.0, 82.4, 84.7],
      "auto-encoder": [60.7, 75.2, 80.0, 84.3],
      // The paper prints 80.0 at 3000 beside a change of -1.2, which would make it 83.0.
      cvt: [60.1, 75.9, 79.3, 80.0],
      setnet: [64.0, 79.2, 82.0, 85.3, 87.2],
      "setnet-tg": [61.6, 76.1, 81.5, 83.7, 87.5],
      "setnet-ell": [61.5, 77.8, 81.4, 85.5, 86.1],
    },
  },
};

/** Table 1, on the whole training sets. */
export const PUBLISHED_SYSTEMS: Record<string, Record<string, number>> = {
  ZC05: { geo: 79.3, jobs: 79.3 },
  ZC07: { atis: 84.6, geo: 86.1 },
  UBL: { atis: 71.4, geo: 87.9 },
  "DCS+L": { geo: 87.9, jobs: 90.7 },
  TISP: { atis: 84.2, geo: 88.9, jobs: 85.0 },
  Seq2Seq: { atis: 84.2, geo: 84.6, jobs: 87.1 },
  Seq2Tree: { atis: 84.6, geo: 87.1, jobs: 90.0 },
  ASN: { atis: 85.3, geo: 85.7, jobs: 91.4 },
  Coarse2Fine: { atis: 87.7, geo: 88.2 },
};

/** The dataset and size of the paper's ablations and of its figures 4 and 5. */
export const ABLATION_SETTING = { dataset: "jobs", labeled: 50 };

/** Tables 5 and 6. */
export const PAPER_ABLATIONS = [
  {
    number: 5,
    method: "setnet",
    setting: "unlabeled",
    values: [0, 50, 100, 250, 400, 500],
    figures: [51.4, 57.1, 57.9, 65.7, 68.6, 70.7],
  },
  {
    number: 6,
    method: "setnet-tg",
    setting: "emaDecay",
    values: [0.9, 0.99, 0.999],
    figures: [58.6, 55.8, 50.3],
  },
];

interface LabeledSubset {
  dataset: string;
  labeled: number;
}

export function isWholeTrainingSet({ dataset, labeled }: LabeledSubset): boolean {
  return PAPER_TABLES[dataset]?.labeled.at(-1) === labeled;
}

/** The paper's 13 settings are its 16 sizes minus the whole training sets. */
export function isPaperSetting(size: LabeledSubset): boolean {
  return PAPER_TABLES[size.dataset]?.labeled.includes(size.labeled) && !isWholeTrainingSet(size);
}

export function getPublishedAccuracy(
  dataset: string,
  labeled: number,
  method: string,
): number | undefined {
  const table = PAPER_TABLES[dataset];
  return table?.methods[method]?.[table.labeled.indexOf(labeled)];
}
