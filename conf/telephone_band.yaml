# The eleven-language study at the paper's sample rate: snakemake lda --config experiment=conf/telephone_band.yaml
study: eleven_languages
features:
  rate: 8000
