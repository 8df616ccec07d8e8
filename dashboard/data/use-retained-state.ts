import { useReducer } from "preact/hooks";

/** In memory only, since typed text may hold a user's data. */
const retainedValues = new Map<string, unknown>();

/** Like `useState`, but the value under `key` survives unmounting, so that Back restores a view. */
export function useRetainedState<Value>(
  key: string,
  initialValue: Value,
): [Value, (value: Value) => void] {
  const [, rerender] = useReducer<number, void>((count) => count + 1, 0);
  const setValue = (value: Value): void => {
    retainedValues.set(key, value);
    rerender();
  };
  return [retainedValues.has(key) ? (retainedValues.get(key) as Value) : initialValue, setValue];
}
