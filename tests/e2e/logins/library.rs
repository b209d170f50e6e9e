//! An embedder, which has pages and sessions of its own.

use packhost::{ErrorKind, LoginState, Revocation, ToolCall};
use packhost_tests::*;

use super::project;

#[tokio::test(flavor = "multi_thread")]
async fn an_embedder_finishes_a_login_only_for_the_user_who_began_it() {
    let (hosted, database) = (Hosted::start(), Database::sqlite());
    let project = project(&database, hosted.server.config() + "login.per = 'user'");
    let host = project.host_builder().build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    let [ada, bob] = ["ada", "bob"].map(|user| tenant.for_user(user).unwrap());
    assert_eq!(ada.for_user("bob").err().unwrap().kind(), ErrorKind::Forbidden);

    let link = ada.logins().begin("s", "https://app.example/oauth/s").await.unwrap();
    assert_eq!(hosted.requests_to("/register")[0].json["application_type"], "web");
    let arrived_at = hosted.consent(&link.url, "ada");
    assert_eq!(bob.logins().finish(&arrived_at).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(ada.logins().finish(&arrived_at).await.unwrap().state, LoginState::Active);

    let call = || ToolCall::new("s", "write");
    assert_contains!(ada.call(call()).await.unwrap().unwrap(), "ada");
    assert_eq!(bob.call(call()).await.unwrap().unwrap_err().code(), "login_required");
    assert!(bob.logins().list(None, 10).await.unwrap().items.is_empty());
    assert_eq!(ada.logins().logout("s").await.unwrap(), Revocation::Revoked);
    host.shutdown().await;
}
