"""A mass scan of the CMS open-data four-lepton spectrum, with local and global significance.

A Gaussian peak of 2% resolution takes the place of the Higgs template. There are few events under it, so the default
engine takes each local p-value from toys. Limits are left out to keep this quick.
"""

import subprocess
import sys

import hepsearch_root as hs

subprocess.run([sys.executable, "-m", "hepsearch_root", "example", "h4l", "h4l"], check=True, capture_output=True)

result = hs.scan("h4l/analysis.yml", masses="113:149:4", resolution="2%", limits=False, global_toys=2000, bayes="none")

print("mass [GeV]  events  local Z  global p")
for point in result.channels:
    print(f"{point.position:10g}  {point.mu_hat:6.1f}  {max(point.z, 0):7.2f}  {point.global_p:8.2g}")

found = result.discovery
print(f"\nThe largest excess is at {found.position:g} GeV: local Z = {found.local_z:.2f}, global Z = {found.z:.2f}.")
print(f"The trials factor is {found.trials_factor:.1f}, where Bonferroni would charge {found.trials}.")
