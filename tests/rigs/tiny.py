"""Each experiment, with every stage, at a size that takes seconds."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from unittest import mock

import torch
from safetensors.torch import load_file

from mvtut import processes
from mvtut.compiling import fused
from mvtut.data import bsds500, mnist, svhn, synthetic_speech, timit
from mvtut.data import faces as face_data
from mvtut.devices import CPU
from mvtut.experiments import (
    digit_settings,
    digits,
    face_settings,
    faces,
    image_settings,
    images,
    patch_settings,
    patches,
    speech,
    speech_settings,
)
from mvtut.faces import fitting
from mvtut.multiview.fitting import Optimisation
from mvtut.stepping import Stepper

SETTINGS = {
    "digits": digit_settings.settings_for(
        optimisation=Optimisation(k=2, batch_size=8, decay=True, jitter=0.1),
        steps=4,
        judge_steps=2,
        likelihood_size=4,
        train_per_class=10,
        test_per_class=4,
        methods=("robust",),
    ),
    "patches": patch_settings.settings_for(
        compared=patch_settings.Size(False, 6, 9, 4),
        mapped=patch_settings.Size(True, 6, 9, 4),
        steps=12,
        patches=400,
        ais_steps=2,
        ais_chains=8,
        side=4,
        models=("mpot",),
        learning=patch_settings.Learning(batch_size=16, leapfrog_steps=2),
    ),
    "faces": face_settings.settings_for(
        design=face_settings.Design(8, 4, 2, (8,), 4),
        steps=3,
        rbm_steps=3,
        refiner_steps=3,
        test_faces=4,
        labels=(60,),
    ),
    "images": image_settings.settings_for(
        design=image_settings.Design((0, 4), 4, 2, (4,), 4),
        steps=4,
        rbm_steps=2,
        refiner_steps=2,
        samples=1,
        test_images=1,
        crop=16,
    ),
    "speech": speech_settings.settings_for(
        design=speech_settings.Design(40, 32, 32, (32,)),
        stretches=(1.0,),
        pretraining_steps=3,
        steps=3,
        networks=("deep", "random"),
    ),
}
MODULES = dict(
    zip(SETTINGS, (digits, patches, faces, images, speech), strict=True)
)


@cache
def data(name):
    if name == "digits":
        return tuple(
            replace(d, train=d.train[::11], test=d.test[::11])
            for d in (mnist.stand_in(), svhn.stand_in())
        )
    if name == "faces":
        return face_data.stand_in(), None
    if name == "speech":
        return timit.split("stand-in", synthetic_speech.utterances(8, 1))
    photographs = bsds500.stand_in()
    some = [p.crop((0, 0, 200, 200)) for p in photographs.train[:2]]
    return replace(photographs, train=some, test=some[:1])


def shrink(patch=setattr):
    """What the settings cannot make small."""
    patch(fitting, "FACES", 8)
    patch(fitting, "MASKS", 8)  # so that a later step makes new examples
    patch(faces, "OCCLUSIONS", ["eyes"])
    patch(faces, "UNSEEN", ["ring"])
    patch(speech, "WHITENED", 1000)
    patch(speech, "BATCH", 32)
    patch(images, "SHAPE", (32, 32))


def run(name, device="cpu", out=None):
    return MODULES[name].run(SETTINGS[name], 0, device, out, data(name))


def stored(folder):
    """Every tensor of every model and checkpoint in a run's folder."""
    return {
        str(path.relative_to(folder)): load_file(path)
        for path in folder.rglob("*.safetensors")
    }


def traced(function, _):
    """`compiling.fused`, but for the code generator, which takes minutes."""
    with mock.patch(
        "torch.compile", partial(torch.compile, backend="aot_eager")
    ):
        return fused(function, CPU)


class Trained(Exception):
    pass


def losses(name, device="cpu", out=None, evaluate=False):
    """The loss at every step that the experiment's training takes."""
    seen, take, dismiss = [], Stepper.take, processes.dismiss

    def noting(*arguments, **options):
        values = take(*arguments, **options)
        seen.extend(values)
        return values

    def trained():
        Stepper.take = take
        if not evaluate:
            raise Trained

    Stepper.take, processes.dismiss = noting, trained
    try:
        with suppress(Trained):
            run(name, device, out)
    finally:
        Stepper.take, processes.dismiss = take, dismiss
    return seen
