# In a clone: conda env create -f environment.yml && conda activate corrloss
name: corrloss
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14 # as in .python-version
  - pip
  # The same libraries, in the same versions, as the Makefile installs.
  - pip:
      - --constraint constraints.txt
      - --editable .[test,lab]
