#include "tmbpy/catalogue.hpp"

#include <string>
#include <type_traits>
#include <utility>

#include "library/math/formula.hpp"
#include "tmbpy/distributions.hpp"
#include "tmbpy/error.hpp"
#include "tmbpy/special.hpp"

namespace tmbpy::stats {
namespace {

// What a function's parameters say about how to call it.
template <class Pointer>
struct Signature;

template <class Result, class... Parameters>
struct Signature<Result (*)(Parameters...)> {
  static constexpr bool draws = std::is_same_v<Result, double>;
  static constexpr int flags = (std::is_same_v<Parameters, bool> + ...);
  static constexpr int arity = sizeof...(Parameters) - flags - draws;
};

// `by_rate` takes the reciprocal of the last number.
template <auto function, bool by_rate, std::size_t... K>
Real call_with(const Real* numbers, const Options& options, std::index_sequence<K...>) {
  using Traits = Signature<decltype(function)>;
  const auto at = [&](int k) { return by_rate && k == Traits::arity - 1 ? 1 / numbers[k] : numbers[k]; };
  if constexpr (Traits::draws)
    return function(*options.generator, at(K).value()...);
  else if constexpr (Traits::flags == 2)
    return function(at(K)..., options.lower_tail, options.log);
  else if constexpr (Traits::flags == 1)
    return function(at(K)..., options.log);
  else
    return function(at(K)...);
}

template <auto function, bool by_rate = false>
Entry entry(const char* name) {
  using Traits = Signature<decltype(function)>;
  return {name, Traits::arity, Traits::draws, [](const Real* numbers, const Options& options) {
            return call_with<function, by_rate>(numbers, options, std::make_index_sequence<Traits::arity>());
          }};
}

}  // namespace

#define ENTRY(name) entry<name>(#name)
#define BY_RATE(name) entry<name, true>(#name "_by_rate")

const std::vector<Entry>& catalogue() {
  // clang-format off
  static const std::vector<Entry> entries = {
      entry<ad::erf>("erf"), entry<ad::erfc>("erfc"), entry<ad::lgamma>("lgamma"), ENTRY(invlogit),
      ENTRY(log1p_exp),

      ENTRY(logit), ENTRY(log_invlogit), ENTRY(log1m_exp), ENTRY(logspace_add), ENTRY(logspace_sub),
      ENTRY(xlogy), ENTRY(xlog1py), ENTRY(squeeze), ENTRY(exprel), ENTRY(boxcox), ENTRY(gamma),
      ENTRY(digamma), ENTRY(polygamma), ENTRY(factorial), ENTRY(lfactorial), ENTRY(beta), ENTRY(lbeta),
      ENTRY(choose), ENTRY(lchoose), ENTRY(erfcx), ENTRY(erfinv), ENTRY(erfcinv), ENTRY(besselI),
      ENTRY(besselJ), ENTRY(besselK), ENTRY(besselY), ENTRY(besselI_scaled), ENTRY(besselK_scaled),
      ENTRY(matern), ENTRY(compois_calc_logZ), ENTRY(compois_calc_loglambda), ENTRY(combinom_calc_logZ),
      ENTRY(combinom_calc_logitp), ENTRY(log_abs_beta), ENTRY(comb),

      ENTRY(dnorm), ENTRY(pnorm), ENTRY(qnorm), ENTRY(dlnorm), ENTRY(plnorm), ENTRY(qlnorm), ENTRY(dlogis),
      ENTRY(plogis), ENTRY(qlogis), ENTRY(dcauchy), ENTRY(pcauchy), ENTRY(qcauchy), ENTRY(dt), ENTRY(pt),
      ENTRY(qt), ENTRY(dsn), ENTRY(dSHASHo), ENTRY(pSHASHo), ENTRY(qSHASHo), ENTRY(norm2SHASHo), ENTRY(dunif),
      ENTRY(punif), ENTRY(qunif), ENTRY(dbeta), ENTRY(pbeta), ENTRY(qbeta), ENTRY(dexp), ENTRY(pexp),
      ENTRY(qexp), ENTRY(dgamma), ENTRY(pgamma), ENTRY(qgamma), ENTRY(dlgamma), ENTRY(plgamma),
      ENTRY(dweibull), ENTRY(pweibull), ENTRY(qweibull), ENTRY(df), ENTRY(pf), ENTRY(qf), ENTRY(dtweedie),
      ENTRY(dpois), ENTRY(ppois), ENTRY(dbinom), ENTRY(pbinom), ENTRY(dbinom_robust), ENTRY(pbinom_robust),
      ENTRY(dbetabinom), ENTRY(dnbinom), ENTRY(pnbinom), ENTRY(dnbinom_logit), ENTRY(pnbinom_logit),
      ENTRY(dnbinom2), ENTRY(pnbinom2), ENTRY(dnbinom_robust), ENTRY(pnbinom_robust), ENTRY(dzipois),
      ENTRY(pzipois), ENTRY(dzinbinom), ENTRY(pzinbinom), ENTRY(dzinbinom2), ENTRY(pzinbinom2),
      ENTRY(dcompois), ENTRY(dcompois2), ENTRY(dcombinom), ENTRY(dcombinom2),

      ENTRY(rnorm), ENTRY(rlnorm), ENTRY(rlogis), ENTRY(rcauchy), ENTRY(rt), ENTRY(rsn), ENTRY(rSHASHo),
      ENTRY(runif), ENTRY(rbeta), ENTRY(rexp), ENTRY(rgamma), ENTRY(rlgamma), ENTRY(rweibull), ENTRY(rf),
      ENTRY(rtweedie), ENTRY(rpois), ENTRY(rbinom), ENTRY(rbinom_robust), ENTRY(rbetabinom), ENTRY(rnbinom),
      ENTRY(rnbinom_logit), ENTRY(rnbinom2), ENTRY(rnbinom_robust), ENTRY(rzipois), ENTRY(rzinbinom),
      ENTRY(rzinbinom2), ENTRY(rcompois), ENTRY(rcompois2), ENTRY(rcombinom), ENTRY(rcombinom2),

      BY_RATE(dgamma), BY_RATE(pgamma), BY_RATE(qgamma), BY_RATE(rgamma), BY_RATE(dlgamma), BY_RATE(plgamma),
      BY_RATE(rlgamma),
  };
  // clang-format on
  return entries;
}

const Entry& find_entry(std::string_view name) {
  for (const Entry& entry : catalogue())
    if (name == entry.name) return entry;
  fail(ErrorKind::name, "there is no function called %s", std::string(name).c_str());
}

}  // namespace tmbpy::stats
