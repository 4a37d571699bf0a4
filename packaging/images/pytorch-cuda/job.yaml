image: mambaorg/micromamba:2-cuda12.6.3-ubuntu24.04
code: ..
# A setup has no devices, so the solver is told which driver to assume.
env: {CONDA_OVERRIDE_CUDA: 12.6}
setup: >-
  bash install.sh --horovod cuda --pip pytorch-cuda/requirements.txt
  science.txt pytorch-cuda/conda.txt
