import { Bell, CircleCheck, Hand, MessageCircleQuestion } from "lucide-react";
import { useState } from "react";
import type { ApprovalChoice } from "../../../protocol/enums.ts";
import { briefGrantText } from "../../../protocol/format/grant.ts";
import { HOST_HANDLE } from "../../../protocol/target.ts";
import type { ApprovalRequest, ClarifyRequest } from "../../../protocol/views.ts";
import { act, tell } from "../lib/actions.ts";
import { call } from "../lib/connection.ts";
import { revealed } from "../lib/format.ts";
import { useQuery } from "../lib/query.ts";
import { href } from "../lib/route.ts";
import { Button } from "../ui/Button.tsx";
import { Code, Diff } from "../ui/Code.tsx";
import { Page, Section } from "../ui/Page.tsx";
import { Empty, Loaded } from "../ui/States.tsx";
import { Decisions } from "./Decision.tsx";
import { useWaiting } from "./waiting.tsx";

function reportClosed({ ok }: { ok: boolean }): void {
  if (!ok) tell("That had already been answered, or has expired.");
}

function Approval({ request }: { request: ApprovalRequest }) {
  const { approval_id, conversation_id, origin, target, description, command, diff } = request;
  const [feedback, setFeedback] = useState("");
  const answer = (choice: ApprovalChoice) => () =>
    call("approval.respond", { approval_id, choice, feedback: feedback || undefined }).then(reportClosed);
  return (
    <article className="card request" aria-label={`Approval for ${origin.name}`}>
      <header className="line">
        <Hand size={14} className="waiting" aria-hidden />
        <a href={href({ sessionId: conversation_id, instance: target })}>
          {origin.kind === "host" ? "The host" : origin.name}
        </a>
        <span className="muted">asks for approval</span>
      </header>
      {description !== command && <p className="verbatim">{revealed(description)}</p>}
      {!diff?.includes(`+++ ${command}\n`) && <Code>{revealed(command)}</Code>}
      {diff && <Diff diff={diff} />}
      <small className="muted">
        “Allow for this session” covers {revealed(briefGrantText(request))}, by any agent. “Always in this project”
        covers the same in every session here.
      </small>
      <footer className="line wrap">
        <Button kind="primary" action={answer("allow")}>
          Allow
        </Button>
        <Button action={answer("allow_session")}>Allow for this session</Button>
        <Button action={answer("allow_project")}>Always in this project</Button>
        <Button action={answer("deny")}>Deny</Button>
        <Button action={answer("deny_stop")}>Deny and stop</Button>
        <input
          className="grow"
          aria-label="Reason for denying"
          placeholder="Reason, if you deny"
          value={feedback}
          onChange={(event) => setFeedback(event.target.value)}
          onKeyDown={({ key, nativeEvent }) => {
            if (key === "Enter" && !nativeEvent.isComposing && feedback.trim()) void act(answer("deny"));
          }}
        />
      </footer>
    </article>
  );
}

function Question({ question }: { question: ClarifyRequest }) {
  const { request_id, conversation_id: session_key, work_ids } = question;
  const [text, setText] = useState("");
  const asker = useQuery("tasks.list", { session_key, id: work_ids[0] ?? "" }).data?.tasks[0];
  const above = useQuery("tasks.list", work_ids[1] ? { session_key, id: work_ids[1] } : undefined).data?.tasks[0];
  const node = [...(asker?.nodes ?? []), ...(above?.nodes ?? [])].find(({ task_id }) => task_id === work_ids[0]);
  const name = !node
    ? asker?.task_summary
    : node.instance === HOST_HANDLE
      ? "The host"
      : [node.agent, node.instance].filter(Boolean).join("/");
  const answer = (given: string) => call("clarify.respond", { request_id, answer: given }).then(reportClosed);
  return (
    <article className="card request" aria-label="Question">
      <header className="line">
        <MessageCircleQuestion size={14} className="waiting" aria-hidden />
        <a href={href({ sessionId: session_key })}>{name ?? "An agent"}</a>
        <span className="muted">asks</span>
      </header>
      <p className="verbatim">{question.question}</p>
      <form
        className="line wrap"
        onSubmit={(event) => {
          event.preventDefault();
          void act(() => answer(text));
        }}
      >
        {question.choices.map((choice) => (
          <Button key={choice} action={() => answer(choice)}>
            {choice}
          </Button>
        ))}
        <input
          className="grow"
          aria-label="Your answer"
          placeholder="Your answer"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <Button type="submit" kind="primary" disabled={!text.trim()}>
          Answer
        </Button>
      </form>
    </article>
  );
}

/** A session's open approvals and questions; with `workId`, those of that task or run and all below it. */
export function Requests({ sessionId, workId }: { sessionId: string; workId?: string }) {
  const { requests = [], questions = [] } = useWaiting().query.data ?? {};
  const here = (each: ApprovalRequest | ClarifyRequest) =>
    each.conversation_id === sessionId && (!workId || each.work_ids.includes(workId));
  return (
    <>
      {requests.filter(here).map((request) => (
        <Approval key={request.approval_id} request={request} />
      ))}
      {questions.filter(here).map((question) => (
        <Question key={question.request_id} question={question} />
      ))}
    </>
  );
}

function SessionRequests({ sessionId }: { sessionId: string }) {
  const session = useQuery("session.list", { query: sessionId }).data?.sessions.find(({ id }) => id === sessionId);
  return (
    <Section title={session?.title || "Session"} about={session?.workdir}>
      <Requests sessionId={sessionId} />
      <Decisions sessionId={sessionId} />
    </Section>
  );
}

export function WaitingPage() {
  const { query, sessions } = useWaiting();
  const [permission, setPermission] = useState(globalThis.Notification?.permission);
  return (
    <Page>
      <Loaded query={query}>
        {() =>
          sessions.size ? (
            [...sessions].map((id) => <SessionRequests key={id} sessionId={id} />)
          ) : (
            <Empty icon={CircleCheck} title="Nothing waits for you">
              Approvals, questions and cut-off work from every session and sub-agent come here.
            </Empty>
          )
        }
      </Loaded>
      {permission === "default" && (
        <Button className="centred" icon={Bell} action={() => Notification.requestPermission().then(setPermission)}>
          Notify me when something waits
        </Button>
      )}
    </Page>
  );
}
