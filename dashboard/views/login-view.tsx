import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Notice, PageHeading } from "../components/page-elements.js";

export function LoginView({ wasRefused }: { wasRefused: boolean }): JSX.Element {
  const [text, setText] = useState("");
  const handleSubmit = (event: Event): void => {
    event.preventDefault();
    const token = text.match(/token=([^&\s]+)/)?.[1] ?? text.trim();
    location.replace(`#${new URLSearchParams({ token })}`);
    setText("");
  };
  return (
    <form class="card gate stack" onSubmit={handleSubmit}>
      <PageHeading text="This dashboard needs its link" />
      <Notice severity="error">
        {wasRefused &&
          "The coordinator refused this token. It may have been rotated, or be that of a join link."}
      </Notice>
      <p>
        <code>setnet dashboard --out DIR</code> prints it, on the coordinator's machine. It holds
        the admin token.
      </p>
      <label for="link">The link, or the token</label>
      <div class="row">
        <input
          id="link"
          type="password"
          autocomplete="off"
          required
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <button class="primary">Open</button>
      </div>
    </form>
  );
}
