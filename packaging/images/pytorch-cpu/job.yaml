image: mambaorg/micromamba:2.3.2
code: ..
setup: bash install.sh --horovod cpu science.txt pytorch-cpu/conda.txt
