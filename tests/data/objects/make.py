"""Writes objects.root, and in expected.json what TTree::Draw gives on it. Run with ROOT 6.38 from a scratch folder."""

import array
import json
from pathlib import Path

import ROOT

HERE = Path(__file__).parent
EDGES = list(range(0, 201, 20))
CASES = [
    ("jet_pt", "Iteration$ < 2"),
    ("jet_pt", "met * (Iteration$ == 1)"),
    ("jet_pt", "Iteration$ == Length$ - 1"),
    ("Sum$(jet_pt * (Iteration$ == Length$ - 1))", ""),
    ("tracks[][0]", ""),
    ("jet_pt", "tracks[][1] > 20"),
    ("Sum$(tracks[][0])", ""),
    ("grid[][2]", "met > 20"),
    ("met", 'strstr(flavour, "mu")'),
    ("199 * TMath::Prob(met / 20 - 1, n)", ""),
    ("600 * TMath::Poisson(n, 2.5)", ""),
    ("4000 * TMath::BreitWigner(met, 50, 20)", ""),
    ("polar.fCoordinates.fPt", ""),
    *((f"{name}.Pt()", f"{name}.M() > 80") for name in ("p4", "polar", "cartesian", "energy")),
    *((f"100 + 20 * ({name}.Eta() + {name}.Phi() - {name}.Theta())", "") for name in ("p4", "polar", "cartesian")),
    *((f"{name}.Px() + {name}.Py() - {name}.Pz() + {name}.P()", "") for name in ("p4", "polar", "energy")),
    *((f"{name}.Et() + 20 * {name}.Rapidity()", f"{name}.E() > 0") for name in ("p4", "polar", "cartesian")),
    ("polar.mass()", "polar.pt() > 20"),
    *((f"{name}.Pt()", f"abs({name}.Eta()) < 1") for name in ("jets", "split")),
    *((f"{name}[1].E()", f"{name}[0].Pt() > 40") for name in ("jets", "split")),
    *((f"30 * @{name}.size()", "") for name in ("jets", "split")),
    ("Alt$(jets[1].Pt(), 5)", ""),
    ("split[0].fCoordinates.fT", ""),
]

ROOT.gInterpreter.GenerateDictionary(
    "vector<vector<float> >;vector<TLorentzVector>;vector<ROOT::Math::LorentzVector<ROOT::Math::PxPyPzE4D<double> > >",
    "vector;TLorentzVector.h;Math/Vector4D.h",
)
ROOT.gInterpreter.Declare("""
void write_objects(const char* path) {
    using namespace ROOT::Math;
    TRandom3 random(5);
    TFile file(path, "recreate");
    TTree tree("events", "");
    int n;
    float met, grid[2][3];
    char flavour[8];
    std::vector<float> jet_pt;
    std::vector<std::vector<float>> tracks;
    TLorentzVector p4;
    PtEtaPhiMVector polar;
    PxPyPzEVector cartesian;
    PtEtaPhiEVector energy;
    std::vector<TLorentzVector> jets;
    std::vector<PxPyPzEVector> split;
    tree.Branch("n", &n);
    tree.Branch("met", &met);
    tree.Branch("grid", grid, "grid[2][3]/F");
    tree.Branch("flavour", flavour, "flavour/C");
    tree.Branch("jet_pt", &jet_pt);
    tree.Branch("tracks", &tracks);
    tree.Branch("p4", &p4);
    tree.Branch("polar", &polar);
    tree.Branch("cartesian", &cartesian);
    tree.Branch("energy.", &energy);
    tree.Branch("jets", &jets);
    tree.Branch("split", &split);
    for (int event = 0; event < 150; ++event) {
        n = random.Integer(4);
        met = random.Exp(50);
        for (auto& row : grid) for (auto& cell : row) cell = random.Exp(40);
        strcpy(flavour, event % 3 ? "ee" : "emu");
        polar.SetCoordinates(met, random.Gaus(), random.Uniform(-3, 3), random.Gaus(90, 20));
        cartesian = polar;
        energy = polar;
        p4 = event % 25 ? TLorentzVector(polar.X(), polar.Y(), polar.Z(), polar.T()) : TLorentzVector();
        jet_pt.clear(), tracks.clear(), jets.clear(), split.clear();
        for (int i = 0; i < n; ++i) {
            jet_pt.push_back(15 + random.Exp(40));
            split.emplace_back(PtEtaPhiMVector(jet_pt[i], random.Gaus(), random.Uniform(-3, 3), 10));
            jets.emplace_back(split[i].X(), split[i].Y(), split[i].Z(), split[i].T());
            tracks.emplace_back(random.Integer(3));
            for (auto& track : tracks[i]) track = random.Exp(30);
        }
        tree.Fill();
    }
    tree.Write();
}
""")
ROOT.write_objects("objects.root")
(HERE / "objects.root").write_bytes(Path("objects.root").read_bytes())
file, answers = ROOT.TFile.Open("objects.root"), []
for number, (variable, selection) in enumerate(CASES):
    histogram = ROOT.TH1D(f"h{number}", "", len(EDGES) - 1, array.array("d", EDGES))
    assert file["events"].Draw(f"{variable}>>h{number}", selection, "goff") > 0
    answers.append([variable, selection, [histogram.GetBinContent(i) for i in range(len(EDGES) + 1)]])
(HERE / "expected.json").write_text("[\n" + ",\n".join(map(json.dumps, answers)) + "\n]\n")
