"""The turn machine under every order of events."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from antiphon_pipeline.turns import machine as turns
from antiphon_pipeline.turns.detection import TurnDetection
from antiphon_pipeline.turns.machine import Action, Signal, Verdict

DETECTIONS = st.none() | st.builds(
    TurnDetection,
    silence_ms=st.none() | st.integers(0, 2000),
    eagerness=st.sampled_from(["low", "medium", "high"]),
    threshold=st.floats(0, 1),
    pre_roll_ms=st.integers(0, 1000),
    create_response=st.booleans(),
    interrupt_response=st.booleans(),
)
VERDICTS = st.sampled_from(Verdict)


class Call(RuleBasedStateMachine):
    """Plays the shell, and checks each effect against those before it."""

    def __init__(self):
        super().__init__()
        self.state = turns.State()
        self.is_open = self.is_announced = self.has_draft = self.is_replying = False
        self.asked, self.awaited, self.committed_until = [], None, 0

    def step(self, event):
        self.state, effects = turns.step(self.state, event)
        for effect in effects:
            self.check(effect)

    def check(self, effect):
        assert self.is_open != isinstance(effect, turns.Open), "An effect outside its turn."
        match effect:
            case turns.Open(start):
                assert start >= self.committed_until, "Two turns share audio."
                self.is_open = True
            case turns.Transcribe(until):
                self.asked.append(until)
                self.awaited, self.has_draft = until, False
            case Action.GO_ON:
                self.awaited, self.has_draft = None, False
            case Action.DRAFT:
                assert not self.has_draft and not self.is_replying, "Two answers are under way."
                self.has_draft = True
            case Action.ANNOUNCE:
                assert not self.is_announced
                self.is_announced = True
            case Action.INTERRUPT:
                assert self.is_replying
                self.is_replying = False
            case turns.Close(committed, respond, announced):
                assert announced == self.is_announced and (committed or not respond)
                self.committed_until = self.state.now if committed else self.committed_until
                self.is_open = self.is_announced = self.has_draft = False
                self.awaited = None

    @rule(probability=st.sampled_from([0, 0.4, 1]), count=st.sampled_from([1, 2, 4, 20, 60]))
    def frames(self, probability, count):
        for _ in range(count):
            self.step(turns.Frame(probability))

    @precondition(lambda self: self.asked)
    @rule(age=st.integers(0, 3), verdict=VERDICTS)
    def verdict_even_a_stale_one(self, age, verdict):
        until = self.asked.pop(-1 - age % len(self.asked))
        self.awaited = None if until == self.awaited else self.awaited
        self.step(turns.Judged(until, verdict))

    @rule(active=st.booleans())
    def reply_starts_or_ends(self, active):
        self.is_replying = active
        self.step(turns.Replying(active))

    @rule(detection=DETECTIONS)
    def configure(self, detection):
        self.step(turns.Configured(detection))

    @rule(signal=st.sampled_from(Signal))
    def signal(self, signal):
        self.step(signal)

    @invariant()
    def waits_only_for_a_verdict_that_will_come(self):
        assert self.is_open == bool(self.state.turn)
        assert not self.state.needs_verdict or self.awaited is not None

    @rule(verdict=VERDICTS, ending=st.sampled_from([[turns.Frame(0)] * 200, [Signal.STALLED]]))
    def silence_always_frees_the_floor(self, verdict, ending):
        state, awaited = self.state, self.awaited
        for event in ending:
            state, effects = turns.step(state, event)
            asked = [effect.until for effect in effects if isinstance(effect, turns.Transcribe)]
            for until in asked or [awaited]:
                state, _ = turns.step(state, turns.Judged(until, verdict))
        assert state.settled and not state.needs_verdict
        assert state.turn is None or state.detection is None


TestAnyOrderOfEvents = Call.TestCase
TestAnyOrderOfEvents.settings = settings(max_examples=400, deadline=None, derandomize=True)
