import js from "@eslint/js";
import { createNodeResolver, importX } from "eslint-plugin-import-x";
import globals from "globals";
import { builtinModules } from "node:module";
import ts from "typescript-eslint";

/** For each directory, its parts in dependency order: a part may import only earlier ones. */
const LAYERS = {
  ".": `common kernels parser training datasets protocol storage experiments http inference
    worker-core worker-node worker-browser coordinator report dashboard library cli deploy`,
  parser: `tokens.ts confidence.ts notation values models reranking tokenizers metrics
    model-config.ts decoding inference-model.ts`,
  training: `dataset.ts settings.ts run-plan.ts gradient-reduction-tree.ts plan-queries.ts recipe.ts
    batching.ts state-layout.ts entity-lexicon.ts alignment-lexicon.ts preprocess.ts augmentation
    methods recipe-snapshot.ts trainer.ts create-run-plan.ts delexicalize-dataset.ts prepare-run-input.ts calibration.ts`,
  datasets: "formats benchmarks custom",
  protocol: "api wire",
  coordinator: "scheduler runs sweeps routes",
};

const layerZones = Object.entries(LAYERS).flatMap(([directory, names]) => {
  const paths = names.split(/\s+/).map((name) => `${directory}/${name}`);
  return paths.slice(0, -1).map((target, index) => ({
    target,
    from: paths.slice(index + 1),
    message: `${target} may import only earlier entries of LAYERS in eslint.config.js.`,
  }));
});

/** Code that runs both in Node and in a browser. */
const PORTABLE_FILES = [
  "{common,kernels,parser,training,protocol,worker-core}/**",
  "storage/{safetensors,model-format,model-file-names}.ts",
  "inference/{public-types,option-schemas,parse-texts,error-analysis,evaluate,create-parser}.ts",
  "report/charts/**",
  "library/browser.ts",
];
const PLATFORM_GLOBALS = ["process", "Buffer", "setImmediate", "window", "document", "navigator"];
const NODE_IMPORTS = {
  regex: `^node:|^(${builtinModules.join("|")})$|^\\..*/node/`,
  message: "This code also runs in a browser.",
};

export default [
  { ignores: ["dist/", "runs/"] },
  js.configs.recommended,
  ...ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreUsingDeclarations: true }] },
  },
  {
    files: ["**/*.{ts,tsx}"],
    ignores: ["test/**"],
    plugins: { "import-x": importX },
    settings: {
      "import-x/extensions": [".ts", ".tsx"],
      "import-x/parsers": { "@typescript-eslint/parser": [".ts", ".tsx"] },
      "import-x/resolver-next": [
        createNodeResolver({ extensionAlias: { ".js": [".ts", ".tsx", ".js"] } }),
      ],
    },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-import-type-side-effects": "error",
      "import-x/no-cycle": ["error", { ignoreExternal: true }],
      "import-x/no-duplicates": ["error", { "prefer-inline": true }],
      "import-x/no-restricted-paths": [
        "error",
        { basePath: import.meta.dirname, zones: layerZones },
      ],
    },
  },
  {
    files: [...PORTABLE_FILES, "{worker-browser,dashboard}/**"],
    ignores: ["*/node/**"],
    rules: { "@typescript-eslint/no-restricted-imports": ["error", { patterns: [NODE_IMPORTS] }] },
  },
  {
    files: PORTABLE_FILES,
    ignores: ["*/node/**"],
    rules: { "no-restricted-globals": ["error", ...PLATFORM_GLOBALS] },
  },
  {
    files: ["test/**"],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector:
            ":not(AwaitExpression) > CallExpression[callee.object.name='fc'][callee.property.name='assert']",
          message: "Await fc.assert, or the test ends before the property fails.",
        },
      ],
    },
  },
  // pm2 loads its configuration as CommonJS.
  { files: ["deploy/*.js"], rules: { "@typescript-eslint/no-require-imports": "off" } },
  {
    files: ["{parser,training}/**", "common/{math,random}.ts"],
    rules: {
      "no-restricted-properties": [
        "error",
        ...["exp", "log", "log2", "log10", "pow", "tanh", "sin", "cos", "random"].map(
          (property) => ({
            object: "Math",
            property,
            message:
              "It differs between JavaScript engines: use common/math.ts or common/random.ts.",
          }),
        ),
      ],
    },
  },
];
