# The tuning of PDPhM's settings. It runs on Dutch against Swedish, and again with `"languages=[cs, id]"`,
# so that no setting is tuned on the Basque–Spanish test.
# snakemake sweep priors --config corpus=commonvoice root=PATH experiment=conf/pdphm_tuning.yaml
study: basque_spanish
task: tuning
languages: [nl, sv-SE]
durations: [10]

sweep:
  system: PDPhM
  condition: specific/phone
  decoding.weight: [2, 4, 6, 8, 11]
  decoding.phone_bonus: [0, 0.4, 0.85, 1.2]

tables:
  priors:
    title: How the recognisers are adapted
    layout: sweep
    rows:
      PDPhM:
        condition: specific/phone
        sweep: {adaptation.prior: [plain, semi_tied, mmi], adaptation.shared: [true, false]}
