"""Tell neutral from smiling with the expression pipeline, and compare other features and a neural network.

Usage: python examples/expressions.py [FOLDER]
It writes expressions.png and reliance.png.
"""

from _faces import load_faces
from matplotlib import pyplot as plt
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neural_network import MLPClassifier

from skaam import load_pretrained, make_expression_pipeline, plot

faces = load_faces()

fitter = load_pretrained("landmarks68", n_jobs=-1)
network = MLPClassifier((32,), solver="lbfgs", alpha=0.1, max_iter=2000, random_state=0)
pipelines = {
    "gradients and shape, SVC": make_expression_pipeline(fitter),
    "Gabor filters, SVC": make_expression_pipeline(fitter, features="gabor"),
    "Haar-like features, SVC": make_expression_pipeline(fitter, features="haar"),
    "shape, neural network": make_expression_pipeline(fitter, features="shape").set_params(classifier=network),
}
for name, pipeline in pipelines.items():  # each photo is searched once, and the result serves every fold
    scores = cross_val_score(
        pipeline, faces.data, faces.labels, groups=faces.groups, cv=GroupKFold(4), error_score="raise"
    )
    print(f"{name}: {scores.mean():.1%}")

model = make_expression_pipeline(fitter).fit(faces.data[:-2], faces.labels[:-2])  # the last person stays unseen
found = fitter.transform(faces.data[-2:])
figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for ax, face, shares in zip(axes, found, model.predict_proba(faces.data[-2:]), strict=True):
    title = ", ".join(f"{name} {share:.0%}" for name, share in zip(model.classes_, shares, strict=True))
    plot.landmarks(face, ax=ax).set_title(title)
figure.savefig("expressions.png")
plot.reliance(model, faces.data).figure.savefig("reliance.png")
