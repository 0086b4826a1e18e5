"""What the tests of mlm, lm and seq2seq share."""

import torch
import transformers
from harness import VOCABULARY, Trained

CLS, SEP, MASK = (VOCABULARY.index(token) for token in ("[CLS]", "[SEP]", "[MASK]"))


def ids_of(text):
    return [VOCABULARY.index(word) for word in text.split()]


def masked_lm(folder):
    return transformers.AutoModelForMaskedLM.from_pretrained(folder, attn_implementation="eager").eval()


def prefix_logits(model, prompt, continuation):
    """Transformers' logits under UniLM's mask, from the prompt's last token on."""
    segments = torch.tensor([0] * len(prompt) + [1] * len(continuation))
    order = segments.cumsum(0)
    mask = torch.where(order[None, :] <= order[:, None], 0.0, -torch.inf)[None, None]
    logits = model(torch.tensor([prompt + continuation]), attention_mask=mask, token_type_ids=segments[None]).logits
    return logits[0, len(prompt) - 1 :]


def one_plain_step(task, output, **options):
    """A step that subtracts exactly the gradient."""
    plain = {"optimizer": "sgd", "lr": 1, "lr_schedule": "constant", "weight_decay": 0, "clip_norm": 0, "dropout": 0}
    return Trained(task, output, steps=1, **plain | options)


def assert_same_step(run, model, loss):
    """`run` is one_plain_step from `model`, and `loss` is Transformers' for the same batch."""
    torch.testing.assert_close(run.series("loss"), [loss.item()], rtol=1e-5, atol=0)
    loss.backward()
    after = masked_lm(run.folder).state_dict()
    gradients = {name: value for name, value in model.named_parameters() if value.grad is not None}
    assert len(gradients) >= len(after) - 2  # The decoder's weight and bias have second names.
    for name, before in gradients.items():
        torch.testing.assert_close(before.data - after[name], before.grad, rtol=1e-3, atol=1e-5)
