image: mambaorg/micromamba:2.3.2
code: ..
setup: bash install.sh --pip paddle/requirements.txt science.txt paddle/conda.txt
