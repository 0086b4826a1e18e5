"""A model of a step's time against workers and bandwidth. Run alone, it prints what that predicts for GPUs."""

from dataclasses import dataclass

from workloads import VOCABULARY, Workload


@dataclass
class StepModel:
    """The seconds of a lone worker in bf16. Every worker is taken to have as many examples as that one."""

    workload: Workload
    forward: float
    backward: float
    optimizer: float

    def seconds(self, workers: int, bytes_a_second: float, compress: bool = False) -> float:
        width, share = self.workload.width, (workers - 1) / workers
        matrices, table = 12 * self.workload.layers * width**2, VOCABULARY * width
        dense = matrices + (table if self.workload.task == "mlm" else 0)
        gradients = share * dense * (2 if compress else 4) / bytes_a_second
        # A tied table's gradient is final only when the backward pass ends.
        late = gradients * (dense - matrices) / dense
        parameters = share * (matrices + table) * 2 / bytes_a_second
        return self.forward + max(self.backward, gradients - late) + late + max(self.optimizer / workers, parameters)


def print_predictions() -> None:
    pretraining = Workload("mlm, 64 × 512 tokens a GPU", 0, task="mlm", layers=12, width=768)
    arithmetic = 64 * 512 * pretraining.flops_a_token(512) / 250e12
    tuning = Workload("classify, 32 sentences a GPU", 0, layers=12, width=768)
    models = [
        StepModel(pretraining, arithmetic / 3, arithmetic * 2 / 3, 0.0015),
        StepModel(tuning, 0.003, 0.006, 0.0015),
    ]
    links = [(8, "NVLink", 200e9), (8, "PCIe", 15e9), (64, "400 Gbit/s", 45e9), (64, "25 Gbit/s", 2.8e9)]
    for model in models:
        alone = model.seconds(1, 1)
        print(f"BERT-base, {model.workload.title}: {1000 * alone:.0f} ms alone")
        for gpus, name, rate in links:
            seconds = model.seconds(gpus, rate)
            print(f"  {gpus:2} GPUs over {name:12}{1000 * seconds:5.0f} ms, {alone / seconds:.0%} efficient")


if __name__ == "__main__":
    print_predictions()
