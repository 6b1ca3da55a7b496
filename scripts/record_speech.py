"""Make the recorded speech runs again. They resume from runs/record/."""

from recording import RESULTS, SEEDS, folder, require_real

from mvtut.experiments import speech
from mvtut.experiments.runs import write_json
from mvtut.experiments.speech_settings import settings_for


def main() -> None:
    data, recorded = speech.load_timit(), []
    require_real(data)
    for seed in SEEDS:
        out = folder("speech", seed)
        outcome = speech.run(settings_for("laptop"), seed, out=out, data=data)
        recorded.append(outcome.results)
        print("seed", seed, outcome.results["metrics"], flush=True)
    write_json(RESULTS / "speech.json", {"runs": recorded})


if __name__ == "__main__":
    main()
