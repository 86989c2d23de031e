# CMS open data, H -> ZZ -> 4l: 2011 (7 TeV, 2.33/fb) and 2012 (8 TeV, 11.58/fb), in 3 GeV bins of m4l.
#
# Source: N.Z. Jomhari, A. Geiser, A.A. Bin Anuar (2017), CERN Open Data record 5500,
# DOI 10.7483/OPENDATA.CMS.JKB8.RR42. The yields are computed from the histograms of
# github.com/cms-opendata-analyses/HiggsExample20112012, with the luminosities, cross-sections and scale factors of
# its Level2 example. Record 5500 and that repository are GPL-3.0; the underlying CMS open data are CC0.
#
# A simplified re-analysis, not the CMS result. The authors scaled the Higgs template to the data, so mu is near 1
# by construction. The systematic uncertainties below are typical sizes chosen for this example, not CMS's.
name: CMS open data, H -> ZZ -> 4l

files: h4l.root                   # paths are relative to this file
histogram: "{channel}/{sample}"
label: m4l [GeV]

channels:
  4mu: {}
  4e: {}
  2mu2e: {}

data: {}

samples:
  higgs: {signal: true}
  zz: {}
  dy: {}
  ttbar: {}

systematics:
  luminosity:
    normalization: {up: 1.026, down: 0.974}
  zz_cross_section:
    samples: [zz]
    normalization: {up: 1.10, down: 0.90}
  reducible_rate:                 # Z + jets and top pairs, which have very few simulated events
    samples: [dy, ttbar]
    normalization: {up: 1.50, down: 0.50}
  muon_efficiency:                # 1% for each muon
    channels: [4mu, 2mu2e]
    normalization: {up: 1.04, down: 0.96}
    overrides:
      2mu2e: {normalization: {up: 1.02, down: 0.98}}
  electron_efficiency:            # 2% for each electron
    channels: [4e, 2mu2e]
    normalization: {up: 1.08, down: 0.92}
    overrides:
      2mu2e: {normalization: {up: 1.04, down: 0.96}}
