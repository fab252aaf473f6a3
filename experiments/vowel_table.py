"""Table 4.1 of The Elements of Statistical Learning: linear methods on the vowel data."""

import jaxclf as jc

train, test = jc.datasets.vowel("train"), jc.datasets.vowel("test")
methods = {"LDA": (jc.LDA(), 32, 56), "QDA": (jc.QDA(), 1, 53), "Logistic": (jc.Logistic(0), 22, 51)}

print("method     training  published   test  published")
for name, (model, *published) in methods.items():
    fitted = jc.fit(model, train)
    errors = [fitted.evaluate(part).error for part in (train, test)]
    print(f"{name:9} {errors[0]:9.1%} {published[0]:9}% {errors[1]:6.1%} {published[1]:9}%")
